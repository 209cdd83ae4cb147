from osard.cli import main

main()
