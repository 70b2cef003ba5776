from panepal.cli.main import main

main()
