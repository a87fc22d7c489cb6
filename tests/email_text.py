"""E-mail-like text, on which every way of running an export must agree."""

import unicodedata

# Each line, and the spans of it that any model must copy.
EMAIL_LINES = {
    "Dear Ms. Schneider,": [],
    "Thanks for the red house. Write to anna.k@example.org today!": ["anna.k@example.org"],
    "It costs €700. The <b>big dog</b> is here.": ["700", "€", "<b>", "</b>"],
    "": [],
    "PLEASE FEED THE OLD CAT.": [],
    "  - I dont like the green tree 🙂": ["  - ", "🙂"],
    "\tSee https://example.org/a?b=1 or call +49 30 123456.": ["\t", "https://example.org/a?b=1", "123456"],
    "Hello {name}, you have %d birds. 👍🏽": ["{name}", "%d", "👍🏽"],
    unicodedata.normalize("NFD", "“The café is small.” It is -15 °C. "): ["15", "°C"],
    "\u200b": [],
    "12:30": ["12:30"],
}
