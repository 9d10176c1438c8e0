from tfmuq.cli import main

main()
