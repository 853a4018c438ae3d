"""The text predictors. Each turns texts into features, and scores them with a linear head (`head.py`).

For `aia train`, scores must add up over the sentences that are bought:

- `ngram.py` scores counts of hashed n-grams. A table's free text uses it too.
- `embedding.py` adds a second head, on an encoder's embeddings of the same sentences.
- `words_first.py` joins those two heads where all the words are free, and only the embeddings are bought.

`aia label` reads whole texts, and has few labels but many unlabelled texts to learn from:

- `tfidf.py` scores TF-IDF weights, and `embedding_heads.py` scores embeddings.
- `stacking.py` combines and calibrates their scores, and `whole.py` is the result as a model file's predictor.
"""
