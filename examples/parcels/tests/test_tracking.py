from parcels.tracking import make_number


def test_the_serial_is_padded_to_eight_digits():
    assert make_number(1234) == "PX000012349GB"
