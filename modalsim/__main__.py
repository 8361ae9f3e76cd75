from modalsim.cli import main

main()
