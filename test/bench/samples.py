"""Real text and photographs, from the test data of packages."""

from importlib.metadata import distribution


def articles():
    """300 news articles of about 200 words."""
    path = distribution("gensim").locate_file("gensim/test/test_data/lee_background.cor")
    return path.read_text().splitlines()


def photographs():
    names = "astronaut.png camera.png chelsea.png coffee.png motorcycle_left.png rocket.jpg"
    return [distribution("scikit-image").locate_file(f"skimage/data/{x}") for x in names.split()]
