#pragma once

#include "targets/linux/proc_text.hpp"

// The files that tell of the network.
namespace targets::linux {

std::span<const ProcText> network_texts();  // in /proc/net

// /etc/hosts and the settings in /proc/sys/net, where the view has none.
void add_network_files(files::View& view, const Gateway* gateway);

}  // namespace targets::linux
