import numpy as np

from reviews.studies.candidates import Subject
from reviews.studies.pools import Pool


def pool_of(themes, conversations=None):
    """Each conversation has a theme. Each response is to one of `conversations`, or else there is one to each."""
    subject = np.array(range(len(themes)) if conversations is None else conversations)
    return Pool(np.arange(len(subject)), subject, [Subject(theme, "", "", n, ()) for n, theme in enumerate(themes)])
