import pytest
import simplejpeg

from wingice import synth


@pytest.fixture(scope="session")
def scenes():
    """Small generated JPEGs of iced wings. Their widths differ, which identifies each response."""
    return [
        simplejpeg.encode_jpeg(synth.picture(seed, (480 + 8 * seed, 270), view="closeup", ice="rime").rgb)
        for seed in range(3)
    ]
