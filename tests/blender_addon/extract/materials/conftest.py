import pytest


@pytest.fixture
def color_image(tmp_path):
    from tests.support.nodes import create_image_file

    return create_image_file(tmp_path / "color.png")


@pytest.fixture
def data_image(tmp_path):
    from tests.support.nodes import create_image_file, generate_noise

    return create_image_file(tmp_path / "map.png", generate_noise(1), is_data=True)
