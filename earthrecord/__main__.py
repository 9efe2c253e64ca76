from earthrecord.cli import main

main()
