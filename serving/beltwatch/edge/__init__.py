"""What runs at a site: the HTTP service and commissioning."""
