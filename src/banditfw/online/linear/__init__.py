"""`LinearBandit`: Thompson sampling of the costs, from their total or from each part."""
