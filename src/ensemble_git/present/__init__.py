"""Results as JSON and as text, for every interface that shows them."""
