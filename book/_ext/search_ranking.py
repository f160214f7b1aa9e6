"""A Sphinx extension that makes a search for a technical term find the chapter that teaches it."""

import json
import re

from chapter_cells import CHAPTER_LINK, read_dependency
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.search.en import SearchEnglish

# Maps a pattern, valid in Python and JavaScript, to the book's spelling.
SPELLINGS = {r"neighbor(?=s?\b|hood|ing)": "neighbour", r"\bover[- ]smooth": "oversmooth"}
QUERY_NORMALIZER = f"""
Search._parseQuery = ((parseQuery) => (query) => parseQuery(
  Object.entries({json.dumps(SPELLINGS)}).reduce(
    (text, [pattern, spelling]) => text.replace(new RegExp(pattern, "gi"), spelling), query)
))(Search._parseQuery);
"""
QUERY_STEMMER = """
var PorterStemmer = Stemmer;
Stemmer = function () {
  const porter = new PorterStemmer();
  this.stemWord = (word) => (word.endsWith("ness") ? word : porter.stemWord(word));
};
"""


class SearchTechnicalEnglish(SearchEnglish):
    """Porter stemming that keeps the suffix of "betweenness" and "closeness" intact.

    Queries and indexed words are first converted to the book's `SPELLINGS`.
    """

    js_stemmer_code = SearchEnglish.js_stemmer_code + QUERY_STEMMER + QUERY_NORMALIZER

    def stem(self, word: str) -> str:
        word = word.lower()
        for pattern, spelling in SPELLINGS.items():
            word = re.sub(pattern, spelling, word)
        return word if word.endswith("ness") else super().stem(word)


def add_index_entries(app: Sphinx, doctree: nodes.document) -> None:
    """Index a chapter under the glossary terms that link to it. Such entries rank above text."""
    terms = read_dependency(app, "book/glossary.md").partition("\n## Terms")[2]
    entries = [
        ("single", name.strip(" `"), "", "main", None)
        for text, chapter in CHAPTER_LINK.findall(terms)
        if chapter == app.env.docname
        for name in re.findall(r"[^()]+", text)  # "Fine-tuning (FT)" has two names
    ]
    doctree.append(addnodes.index(entries=entries))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_search_language(SearchTechnicalEnglish)
    app.connect("doctree-read", add_index_entries)
    return {"parallel_read_safe": True}
