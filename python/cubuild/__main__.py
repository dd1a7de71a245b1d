"""`python -m cubuild` runs the program, which helps where its folder is not on `PATH`."""

import os
import sys

from cubuild import program

if __name__ == "__main__":
    os.execv(program(), ["cubuild", *sys.argv[1:]])
