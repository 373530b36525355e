from postbay.cli import main

main()
