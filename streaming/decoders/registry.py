"""The search behind each decoder name."""

from collections.abc import Callable

from draftline.streaming.decoders.greedy import GreedySearch
from draftline.streaming.decoders.rescore.search import RescoreSearch
from draftline.streaming.decoders.sasd import SasdSearch
from draftline.streaming.decoders.search import Search
from draftline.streaming.decoders.ssd.search import SsdSearch
from draftline.streaming.decoders.undrafted.search import UndraftedSearch
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Family
from draftline.streaming.options import Options

_SEARCHES: dict[str, Callable[[Family, Options, Language], Search]] = {
    "sasd": SasdSearch,
    "rescore": RescoreSearch,
    "ssd": SsdSearch,
    "attention": SsdSearch,
    "greedy": GreedySearch,
}


def new_search(family: Family, options: Options, language: Language) -> Search:
    search = _SEARCHES[options.decoder] if family.drafter else UndraftedSearch
    return search(family, options, language)
