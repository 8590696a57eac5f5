"""News recommendation in JAX and Flax. __init__.pyi lists the public names, each imported when it is first used.

import newsjax

results = newsjax.train(newsjax.load_config("dan", {"data.path": "my_log"}))
run = newsjax.open_run(results["workdir"])
run.recommend(user="u1", k=5)
"""

from pathlib import Path

import lazy_loader

# In a checkout, common/, dan/ and the other packages lie beside this folder. The wheel puts them inside it.
if not Path(__file__).with_name("common").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
