from facl.cli.main import main

main()
