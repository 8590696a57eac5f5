"""Our own model: DAN's attention and DFM's fusion, with trends and pretrained text."""
