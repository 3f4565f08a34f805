"""Stop words, from a file or from NLTK."""

from docsieve.errors import DocsieveError
from docsieve.store.location import Location


def stop_words(source: str | None) -> tuple[str, ...]:
    """The words in a file, or those of one language in NLTK's corpus."""
    if source is None:
        return ()
    file = Location.of(source)
    if file.info().is_file:
        try:
            return tuple(sorted(set(file.read_bytes().decode("utf-8-sig").lower().split())))
        except UnicodeDecodeError as error:
            raise DocsieveError(f"The stop words in {file} are not UTF-8. Save the file as UTF-8.") from error
    from nltk.corpus import stopwords

    try:
        return tuple(sorted(set(stopwords.words(source))))
    except (LookupError, OSError, ValueError) as error:
        raise DocsieveError(
            f'words.stop_words is "{source}", which is neither a file nor an installed language of NLTK\'s stop words. '
            "Run `python -m nltk.downloader stopwords`, name a file, or pass --set words.stop_words=null."
        ) from error
