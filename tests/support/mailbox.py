"""A real SMTP server that stores the messages it receives."""

from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.support.servers import find_free_port


class Mailbox:
    def __init__(self, **options):
        self.port = find_free_port()
        self.options = options
        self.messages = []
        self.raw_messages = []
        self.rejected_recipients = set()
        self._controller = None
        # Returns the SMTP reply that rejects a message, or None to accept it.
        self.get_rejection = lambda message: None

    def __enter__(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=60, **self.options)
        self._controller.start()
        return self

    def __exit__(self, *_):
        if self._controller:
            self._controller.stop()
        self._controller = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.rejected_recipients:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        if reply := self.get_rejection(message):
            return reply
        self.raw_messages.append(envelope.content)
        self.messages.append(message)
        return "250 OK"

    def build_settings(self, **overrides):
        server = {"host": "127.0.0.1", "port": self.port, "security": "none"}
        return server | {"sender": "monitor@example.com", "to": ["committee@example.com"]} | overrides

    def take_messages(self):
        messages = self.messages
        self.messages = []
        return messages


def get_text_body(message):
    return message.get_body(["plain"]).get_content()


def get_html_body(message):
    return message.get_body(["html"]).get_content()
