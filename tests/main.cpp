#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#define DOCTEST_CONFIG_NO_POSIX_SIGNALS  // its handlers would replace the JIT's at each test case
#include <doctest/doctest.h>
