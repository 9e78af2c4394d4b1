from grod.cli import main

main()
