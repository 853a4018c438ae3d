"""The text predictor: a body that turns texts into features, and a linear head (`head.py`) that scores them.

- `ngram.py` puts the head on counts of hashed n-grams, for `aia train` and for a table's free text.
- `embedding.py` adds a second head on an encoder's embeddings, for `aia train --encoder`.
- `tfidf.py` puts it on the TF-IDF weights of whole texts, and `stacking.py` calibrates it with others, for `aia label`.
"""
