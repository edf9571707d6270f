from hbelief.cli import main

main()
