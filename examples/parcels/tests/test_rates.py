from parcels.rates import Parcel, Zone, quote


def test_a_small_local_parcel_costs_the_flat_price():
    assert quote(Parcel(grams=500), Zone.LOCAL) == 390


def test_weight_is_rounded_up_to_whole_kilos():
    assert Parcel(grams=2100).billable_kilos() == 3
