"""The words of a made-up region. People appear only as roles.

Every article is about one organisation, which belongs to one beat (a subcategory), which belongs to one category.
"""

import itertools
from typing import NamedTuple

import numpy as np


class Beat(NamedTuple):
    category: str
    name: str
    suffix: str  # ends its organisations' names
    entity_type: str
    role: str


BEATS = [
    Beat("sport", "football", "United", "team", "coach"),
    Beat("sport", "cycling", "Wheelers", "team", "rider"),
    Beat("sport", "sailing", "Yacht Club", "team", "skipper"),
    Beat("business", "banking", "Bank", "company", "banker"),
    Beat("business", "retail", "Stores", "company", "shopkeeper"),
    Beat("business", "energy", "Power", "company", "engineer"),
    Beat("politics", "elections", "Party", "party", "candidate"),
    Beat("politics", "housing", "Council", "agency", "mayor"),
    Beat("politics", "courts", "Tribunal", "agency", "judge"),
    Beat("technology", "gadgets", "Devices", "company", "designer"),
    Beat("technology", "games", "Interactive", "company", "developer"),
    Beat("technology", "security", "Networks", "company", "analyst"),
    Beat("science", "space", "Observatory", "institute", "astronomer"),
    Beat("science", "climate", "Institute", "institute", "forecaster"),
    Beat("science", "wildlife", "Reserve", "institute", "ranger"),
    Beat("health", "medicine", "Hospital", "institute", "surgeon"),
    Beat("health", "fitness", "Gym", "company", "trainer"),
    Beat("health", "nutrition", "Clinic", "institute", "dietitian"),
    Beat("culture", "music", "Orchestra", "ensemble", "conductor"),
    Beat("culture", "film", "Pictures", "company", "director"),
    Beat("culture", "books", "Press", "company", "novelist"),
    Beat("living", "food", "Kitchen", "company", "chef"),
    Beat("living", "travel", "Ferries", "company", "guide"),
    Beat("living", "gardens", "Nursery", "company", "gardener"),
]
# Each is a one-word verb and its object.
DEEDS = {
    "football": ["wins cup final", "signs young striker", "loses league derby", "drops star goalkeeper"],
    "cycling": ["wins mountain stage", "leads spring tour", "tests racing bike", "loses time trial"],
    "sailing": ["hosts autumn regatta", "launches racing yacht", "wins ocean race", "repairs broken mast"],
    "banking": ["raises mortgage rates", "posts record profit", "cuts savings fees", "halts small loans"],
    "retail": ["opens giant supermarket", "cuts grocery prices", "starts winter sale", "shuts outlet"],
    "energy": ["builds wind farm", "raises electricity bills", "sells solar plant", "repairs grid cable"],
    "elections": ["leads opinion poll", "demands ballot recount", "starts campaign", "quits coalition"],
    "housing": ["approves rent cap", "delays tower block", "debates zoning plan", "funds new homes"],
    "courts": ["hears fraud appeal", "delays bribery trial", "overturns verdict", "opens public inquiry"],
    "gadgets": ["unveils folding phone", "recalls smart watch", "ships laptop", "doubles battery life"],
    "games": ["releases puzzle game", "delays console", "patches online shooter", "teases sequel"],
    "security": ["reveals data breach", "blocks phishing wave", "fixes password flaw", "traces malware"],
    "space": ["spots distant comet", "launches satellite", "maps moon crater", "builds telescope"],
    "climate": ["predicts heat wave", "tracks melting glacier", "measures sea level", "maps drought"],
    "wildlife": ["counts rare owls", "rescues stranded whale", "protects otter habitat", "frees lynx cubs"],
    "medicine": ["starts vaccine study", "opens heart ward", "trims waiting lists", "tests cancer drug"],
    "fitness": ["plans charity marathon", "adds yoga classes", "shares workout plan", "opens swimming pool"],
    "nutrition": ["questions sugar advice", "backs fibre diet", "studies vitamins", "rates school meals"],
    "music": ["records live album", "cancels summer concert", "revives lost symphony", "adds choir"],
    "film": ["shoots crime thriller", "wins festival prize", "screens documentary", "casts new comedy"],
    "books": ["prints debut novel", "revives poetry award", "hosts book fair", "publishes secret memoir"],
    "food": ["serves tasting menu", "shares soup recipe", "opens corner bakery", "hosts cheese market"],
    "travel": ["adds island route", "offers holiday cruise", "scraps luggage charge", "opens beach hotel"],
    "gardens": ["breeds blue rose", "plants apple orchard", "hosts flower show", "gives pruning tips"],
}
CATEGORIES = list(dict.fromkeys(beat.category for beat in BEATS))
DEEDS_A_BEAT = ORGANISATIONS_A_BEAT = 4

# Each organisation's beat and category, by number.
BEAT_OF = np.repeat(np.arange(len(BEATS)), ORGANISATIONS_A_BEAT)
CATEGORY_OF = np.array([CATEGORIES.index(beat.category) for beat in BEATS])[BEAT_OF]

_STEMS = itertools.product(
    ["fen", "cove", "glen", "marsh", "reach", "spire", "brook", "hollow"],
    ["Brindle", "Cobalt", "Dapple", "Ember", "Fennel", "Gorse", "Heron", "Ivy", "Lark", "Mallow", "Nettle", "Opal"],
)
ORGANISATIONS = [f"{head}{tail} {BEATS[beat].suffix}" for (tail, head), beat in zip(_STEMS, BEAT_OF, strict=True)]
PLACES = ["Quillhaven", "Tarnmouth", "Umberfield", "Vellowby", "Wrenmoor", "Ostlebury", "Pipwick", "Yarrowmere"]
DOMAINS = ["courier.example", "gazette.example", "herald.example", "ledger.example"]

# From the dullest to the most inviting.
HEADLINES = [
    "Notice from {place}: {organisation} {deed}",
    "{organisation} {deed} in {place}",
    "{organisation} {deed}, says {place} {role}",
    "{place} reacts as {organisation} {deed}",
    "What it means for {place} when {organisation} {deed}",
    "Exclusive: {organisation} {deed} in {place} surprise",
]
ABSTRACTS = [
    "{organisation} {deed} this week. One {role} in {place} expects {rival} to follow.",
    "After months of talk in {place}, {organisation} {deed}. The {role} at {rival} is not convinced.",
    "Our {beat} desk asks a {place} {role} what is left for {rival} as {organisation} {deed}.",
]
# What readers look at and look for elsewhere.
TEXTS = {
    "browsing": [
        "{organisation} | {thing}",
        "{thing}: the {beat} forum",
        "Ask the {role}: {thing}",
        "About {organisation} - {beat} guide",
    ],
    "search": ["{thing}", "{organisation}", "{organisation} {thing}", "{beat} {thing}"],
}


def words(organisation: int, deed: int) -> dict[str, str]:
    """What the patterns above say of an organisation and one of its beat's deeds."""
    beat = BEATS[BEAT_OF[organisation]]
    return {
        "organisation": ORGANISATIONS[organisation],
        "beat": beat.name,
        "role": beat.role,
        "deed": DEEDS[beat.name][deed],
        "thing": DEEDS[beat.name][deed].partition(" ")[2],
    }
