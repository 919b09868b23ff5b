"""The same as `anchored-nmt analyze similarity`."""

from anchored_nmt.cli.main import main

if __name__ == "__main__":
    main("analyze", "similarity")
