"""Sender verification: SPF, DKIM, DMARC and ARC over one caching resolver."""
