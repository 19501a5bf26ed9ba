"""python -m marigraph_gauge"""

from marigraph_gauge.cli import main

if __name__ == "__main__":
    main()
