#include "cpu/types.hpp"
