#pragma once

#include <string>
#include <string_view>

#include "gdbproto/reply.hpp"

namespace gdbproto {

class Session;
class Target;

// Runs the handler of a packet. An unknown packet gets the empty reply.
Reply dispatch(Session& session, std::string_view packet);

// The features of the packets that this target can answer, for `qSupported`.
std::string supported_features(Target& target);

}  // namespace gdbproto
