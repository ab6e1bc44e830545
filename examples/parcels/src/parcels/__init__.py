"""Shipping rates and shipment tracking for a small parcel carrier."""
