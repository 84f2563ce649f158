#pragma once

#include "cpu/types.hpp"

// What GetLastError returns, with the names of winerror.h.
namespace targets::windows {

constexpr u32 kErrorFileNotFound = 2;
constexpr u32 kErrorPathNotFound = 3;
constexpr u32 kErrorTooManyOpenFiles = 4;
constexpr u32 kErrorAccessDenied = 5;
constexpr u32 kErrorInvalidHandle = 6;
constexpr u32 kErrorNotEnoughMemory = 8;
constexpr u32 kErrorNoMoreFiles = 18;
constexpr u32 kErrorHandleEof = 38;
constexpr u32 kErrorInvalidParameter = 87;
constexpr u32 kErrorBrokenPipe = 109;
constexpr u32 kErrorBufferOverflow = 111;
constexpr u32 kErrorInsufficientBuffer = 122;
constexpr u32 kErrorModNotFound = 126;
constexpr u32 kErrorProcNotFound = 127;
constexpr u32 kErrorAlreadyExists = 183;
constexpr u32 kErrorEnvvarNotFound = 203;
constexpr u32 kErrorMoreData = 234;
constexpr u32 kErrorNoMoreItems = 259;
constexpr u32 kErrorDirectory = 267;
constexpr u32 kErrorNotOwner = 288;
constexpr u32 kErrorTooManyPosts = 298;
constexpr u32 kErrorInvalidAddress = 487;
constexpr u32 kErrorInvalidFlags = 1004;
constexpr u32 kErrorNoUnicodeTranslation = 1113;
constexpr u32 kErrorNoMoreUserHandles = 1158;
constexpr u32 kErrorTlwWithWschild = 1406;
constexpr u32 kErrorCannotFindWndClass = 1407;
constexpr u32 kErrorClassAlreadyExists = 1410;
constexpr u32 kErrorClassDoesNotExist = 1411;
constexpr u32 kErrorInvalidIndex = 1413;
constexpr u32 kErrorControlIdNotFound = 1421;
constexpr u32 kErrorInvalidSpiValue = 1439;
constexpr u32 kErrorInvalidThreadId = 1444;
constexpr u32 kErrorNoSystemResources = 1450;
constexpr u32 kErrorTimeout = 1460;
constexpr u32 kErrorResourceDataNotFound = 1812;
constexpr u32 kErrorResourceTypeNotFound = 1813;
constexpr u32 kErrorResourceNameNotFound = 1814;
constexpr u32 kErrorNotEnoughQuota = 1816;

}  // namespace targets::windows
