"""Usage: snippets.py PAGE LANGUAGE. Prints the page's code blocks in that language.

With more files, it instead fails unless each block stands in one of them, white space aside.
"""

import re
import sys
from pathlib import Path

page, language, *sources = sys.argv[1:]
blocks = re.findall(rf"^```{language}\n(.*?)^```", Path(page).read_text(), re.S | re.M)
assert blocks, f"{page} has no {language} block"
texts = [" ".join(Path(source).read_text().split()) for source in sources]
for block in blocks:
    if not sources:
        print(block, end="")
    elif not any(" ".join(block.split()) in text for text in texts):
        sys.exit(f"This block of {page} is in none of the files:\n{block}")
