"""The most likely split of link flows among routes and classes."""
