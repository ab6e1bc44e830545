from parcels.shipment import Shipment, Status


def test_a_new_shipment_has_only_a_label():
    assert Shipment(postage=390).status is Status.LABELLED


def test_a_scan_puts_it_in_transit():
    shipment = Shipment(postage=390)
    shipment.scan("Leeds")
    assert shipment.status is Status.IN_TRANSIT
