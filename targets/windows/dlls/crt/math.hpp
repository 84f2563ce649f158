#pragma once

#include "targets/windows/dlls/basics.hpp"

// What math.cpp has other forms of.
extern "C" {
EXPORT double exp(double x);
EXPORT double log(double x);
EXPORT double log10(double x);
EXPORT double pow(double x, double y);
EXPORT double sin(double x);
EXPORT double cos(double x);
EXPORT double tan(double x);
EXPORT double atan(double x);
EXPORT double atan2(double y, double x);
}
