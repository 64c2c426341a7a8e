from psi_monitor.cli import main

main()
