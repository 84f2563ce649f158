#pragma once

#include "stub/monitor/command.hpp"
#include "targets/hooks/invocation.hpp"

namespace stub {

monitor::Report report_call(const targets::hooks::Result& result);

}  // namespace stub
