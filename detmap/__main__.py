from detmap.cli import main

main()
