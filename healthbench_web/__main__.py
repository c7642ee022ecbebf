from healthbench_web.cli import main

main()
