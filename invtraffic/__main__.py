from invtraffic.cli.main import main

main()
