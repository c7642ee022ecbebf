#!/usr/bin/env python
from healthbench_web.cli import main

if __name__ == "__main__":
    main()
