from armslength.cli import main

main()
