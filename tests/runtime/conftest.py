import pytest

from gpucache.build.binaries import with_binaries
from gpucache.build.workers import Workers
from gpucache_schema import decode, encode
from support.handmade import Forgetful, buffer_model, texture_model


@pytest.fixture(scope="session")
def handmade(card):
    with Workers(card) as workers:
        drafts = buffer_model(card), texture_model(card)
        return [decode(encode(with_binaries(draft, workers, Forgetful())[0])) for draft in drafts]


@pytest.fixture(scope="session")
def buffers(handmade):
    return handmade[0]


@pytest.fixture(scope="session")
def textures(handmade):
    return handmade[1]


@pytest.fixture(params=["opencl", "cuda"])
def executor(request, card):
    if request.param == "cuda" and not card.is_nvidia:
        pytest.skip("needs an NVIDIA GPU")
    return request.param
