#pragma once

// Adds up the numbers below `Tile` on the GPU. The manifest's matrix says which of these exist.
template <class T, int Tile> T sum_of_tile();
