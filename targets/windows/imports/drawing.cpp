// The screen, which has a size and nothing else. Drawing on it succeeds.
#include <algorithm>

#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/rows.hpp"

namespace targets::windows {
namespace {

using gui::kScreen;
using Edges = std::array<i32, 4>;  // a RECT

constexpr Edges kScreenEdges{0, 0, kScreen.width, kScreen.height};

Edges load_edges(ImportContext& call, Address address) {
    Edges edges{};
    for (i32& edge : edges) edge = static_cast<i32>(call.load(std::exchange(address, address + 4), 4));
    return edges;
}

u64 store_edges(ImportContext& call, Address address, const Edges& edges) {
    for (const i32 edge : edges) call.store(std::exchange(address, address + 4), 4, edge);
    return 1;
}

u64 set_rectangle(ImportContext& call) {
    const Address address = call.word();
    return store_edges(call, address, {call.integer(), call.integer(), call.integer(), call.integer()});
}

// OffsetRect moves the near edges with the far ones, and InflateRect against them.
template <i64 kNearSign>
u64 shift_edges(ImportContext& call) {
    const Address address = call.word();
    const i64 steps[] = {call.integer(), call.integer()};
    Edges edges = load_edges(call, address);
    for (size_t i = 0; i < edges.size(); ++i)
        edges[i] = static_cast<i32>(edges[i] + steps[i % 2] * (i < 2 ? kNearSign : 1));
    return store_edges(call, address, edges);
}

u64 intersect(ImportContext& call) {
    const auto [out, first, second] = call.words<3>();
    const Edges a = load_edges(call, first), b = load_edges(call, second);
    const Edges both{std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])};
    const bool meet = both[0] < both[2] && both[1] < both[3];
    store_edges(call, out, meet ? both : Edges{});
    return meet;
}

u64 holds_point(ImportContext& call) {
    const Edges edges = load_edges(call, call.word());
    const u64 point = call.word();
    const auto x = static_cast<i32>(point);
    const i32 y = call.word_size() == 4 ? call.integer() : static_cast<i32>(point >> 32);
    return x >= edges[0] && x < edges[2] && y >= edges[1] && y < edges[3];
}

u64 get_monitor(ImportContext& call) {
    const Address info = call.words<2>()[1];
    store_edges(call, info + 4, kScreenEdges);
    store_edges(call, info + 20, kScreenEdges);
    call.store(info + 36, 4, 1);  // it is the primary one
    return 1;
}

u64 enumerate_monitors(ImportContext& call) {
    const auto [context, clip, function, parameter] = call.words<4>();
    const Address edges = call.reserve(sizeof(Edges));
    store_edges(call, edges, kScreenEdges);
    return call.call_back(function, {kDummyHandle, context, edges, parameter}, [](ImportContext&, u64) { return 1; });
}

// Frames, captions and menu bars take no room.
u64 get_metric(ImportContext& call) {
    constexpr std::pair<i32, i32> kMetrics[] = {
        {0, kScreen.width},  {1, kScreen.height},  {11, 32}, {12, 32}, {13, 32}, {14, 32},
        {16, kScreen.width}, {17, kScreen.height}, {19, 1},  {43, 3},  {49, 16}, {50, 16},
        {78, kScreen.width}, {79, kScreen.height}, {80, 1}};
    const i32 wanted = call.integer();
    for (const auto& [index, value] : kMetrics) {
        if (index == wanted) return value;
    }
    return 0;
}

u64 get_capability(ImportContext& call) {
    constexpr i32 kWidth = 8, kHeight = 10, kBitsPerPixel = 12, kPlanes = 14, kDotsAcross = 88, kDotsDown = 90;
    switch (static_cast<i32>(call.words<2>()[1])) {
        case kWidth: return kScreen.width;
        case kHeight: return kScreen.height;
        case kBitsPerPixel: return 32;
        case kPlanes: return 1;
        case kDotsAcross:
        case kDotsDown: return 96;
        default: return 0;
    }
}

// Each character is 8 by 16.
u64 measure_text(ImportContext& call) {
    const auto [context, text, length, size] = call.words<4>();
    call.store(size, 4, 8 * length);
    call.store(size + 4, 4, 16);
    return 1;
}

u64 get_cursor(ImportContext& call) {
    call.fill(call.word(), 8, 0);
    return 1;
}

// A TEXTMETRIC, with the same size.
u64 get_text_metrics(ImportContext& call, bool is_wide) {
    Address field = call.words<2>()[1];
    call.fill(field, is_wide ? 57 : 53, 0);
    for (const u32 value : {16, 13, 3, 3, 0, 8, 8, 400, 0, 96, 96})
        call.store(std::exchange(field, field + 4), 4, value);
    return 1;
}

// Only the work area can be asked for.
u64 get_parameter(ImportContext& call) {
    constexpr u32 kWorkArea = 0x30;
    const auto [action, size, out] = call.words<3>();
    return static_cast<u32>(action) == kWorkArea ? store_edges(call, out, kScreenEdges)
                                                 : call.fail(kErrorInvalidSpiValue);
}

// Only its brush, cursor and icons, which nothing looks at.
u64 set_class_word(ImportContext& call) {
    const auto index = static_cast<i32>(call.words<2>()[1]);
    if (index != -10 && index != -12 && index != -14 && index != -34)
        call.abort("SetClassLong is emulated only for a class's brush, cursor and icons");
    return kDummyHandle;
}

// The program writes the pixels itself, so they need memory. It is not given back.
u64 create_section(ImportContext& call) {
    const auto [context, header, usage, out] = call.words<4>();
    const auto extent = [&, start = header](u64 offset) {
        return std::min<u64>(std::abs(cpu::sign_extend(call.load(start + offset, 4), 32)), 1 << 20);
    };
    const Address pixels =
        hooks::allocate_zeroed(call, cpu::align_up(extent(4) * call.load(header + 14, 2), 32) / 8 * extent(8));
    call.store_if_asked(out, call.word_size(), pixels);
    return pixels != 0 ? kDummyHandle : 0;
}

// For a function whose last argument is a POINT or a RECT that it may give back.
template <size_t kCount, u64 kSize = 8>
u64 give_origin(ImportContext& call) {
    if (const Address out = call.words<kCount>().back()) call.fill(out, kSize, 0);
    return 1;
}

void fill_user32(Rows& rows) {
    rows.add_both("SystemParametersInfo", 4, get_parameter);
    rows.add("EqualRect", 2, [](ImportContext& call) -> u64 {
        const auto [first, second] = call.words<2>();
        return load_edges(call, first) == load_edges(call, second);
    });
    rows.add("IsRectEmpty", 1, [](ImportContext& call) -> u64 {
        const Edges edges = load_edges(call, call.word());
        return edges[2] <= edges[0] || edges[3] <= edges[1];
    });
    rows.add_both("SetClassLong", 3, set_class_word);
    rows.add("GetCursor", 0, returns<kDummyHandle>);
    rows.add("GetDCEx", 3, returns<kDummyHandle>);
    rows.add("CreateIcon", 7, returns<kDummyHandle>);
    rows.add("GetIconInfo", 2, returns<0>);
    rows.add_both("WinHelp", 4, returns<0>);
    rows.add("ShowOwnedPopups", 2, returns<0>);
    rows.add("DrawIconEx", 9, returns<1>);
    // No window has scroll bars.
    rows.add("GetScrollPos", 2, returns<0>);
    rows.add("GetScrollInfo", 3, returns<0>);
    rows.add("SetScrollPos SetScrollInfo", 4, returns<0>);
    rows.add("SetRect", 5, set_rectangle);
    rows.add("OffsetRect", 3, shift_edges<1>);
    rows.add("InflateRect", 3, shift_edges<-1>);
    rows.add("IntersectRect", 3, intersect);
    rows.add("PtInRect", 3, holds_point);
    rows.add("CopyRect", 2, [](ImportContext& call) {
        const auto [to, from] = call.words<2>();
        return store_edges(call, to, load_edges(call, from));
    });
    rows.add("GetSystemMetrics", 1, get_metric);
    rows.add_both("GetMonitorInfo", 2, get_monitor);
    rows.add("GetCursorPos", 1, get_cursor);
    rows.add("GetDC GetWindowDC GetSysColorBrush SetCursor", 1, returns<kDummyHandle>);
    rows.add("MonitorFromRect MonitorFromWindow", 2, returns<kDummyHandle>);
    rows.add("GetSysColor IsIconic IsZoomed GetKeyState GetAsyncKeyState", 1, returns<0>);
    rows.add("SetProcessDPIAware", 0, returns<1>);
    rows.add("DestroyIcon DestroyCursor DrawMenuBar SetForegroundWindow BringWindowToTop", 1, returns<1>);
    rows.add("EndPaint ReleaseDC ValidateRect DrawFocusRect", 2, returns<1>);
    rows.add("AdjustWindowRect FillRect FrameRect SetWindowRgn", 3, returns<1>);
    rows.add("AdjustWindowRectEx DrawEdge DrawFrameControl DrawIcon SetLayeredWindowAttributes", 4, returns<1>);
    rows.add("EnumDisplayMonitors", 4, enumerate_monitors);
    rows.add("GetShellWindow", 0, returns<0>);
    rows.add_both("DrawTextEx", 6, returns<16>);
    rows.add_both("DrawText", 5, returns<16>);
}

void fill_gdi32(Rows& rows) {
    rows.add("CreateCompatibleDC CreatePatternBrush CreateSolidBrush CreateBrushIndirect GetStockObject", 1,
             returns<kDummyHandle>);
    rows.add("CreateHatchBrush SelectObject", 2, returns<kDummyHandle>);
    rows.add("CreateCompatibleBitmap CreatePen", 3, returns<kDummyHandle>);
    rows.add("CreateEllipticRgn CreateRectRgn", 4, returns<kDummyHandle>);
    rows.add("CreateBitmap", 5, returns<kDummyHandle>);
    rows.add("CreateRoundRectRgn", 6, returns<kDummyHandle>);
    rows.add_both("CreateFontIndirect", 1, returns<kDummyHandle>);
    rows.add_both("CreateFont", 14, returns<kDummyHandle>);
    rows.add("CreatePalette CreateHalftonePalette CreatePenIndirect", 1, returns<kDummyHandle>);
    rows.add("SelectPalette", 3, returns<kDummyHandle>);
    rows.add("CreateDIBSection", 6, create_section);
    rows.add("SetDIBColorTable GetDIBColorTable", 4, returns<0>);
    rows.add("GetBitmapBits", 3, returns<0>);
    rows.add("GetDIBits", 7, returns<0>);
    rows.add("MaskBlt", 12, returns<1>);
    rows.add("CreateDIBitmap", 6, returns<kDummyHandle>);
    rows.add("RealizePalette", 1, returns<0>);
    rows.add("UnrealizeObject", 1, returns<1>);
    // Nothing is visible, and nothing can be read back.
    rows.add("RectVisible", 2, returns<0>);
    rows.add("ExcludeClipRect IntersectClipRect", 5, returns<1>);
    rows.add("GetClipBox", 2, give_origin<2, 16>);
    rows.add_both("GetObject", 3, returns<0>);
    rows.add("GetPaletteEntries GetSystemPaletteEntries", 4, returns<0>);
    rows.add_both("EnumFonts EnumFontFamilies", 4, returns<1>);  // there are none
    rows.add_both("EnumFontFamiliesEx", 5, returns<1>);
    rows.add("GetPixel", 3, returns<UINT32_MAX>);
    rows.add("GetWindowOrgEx GetBrushOrgEx GetCurrentPositionEx GetDCOrgEx", 2, give_origin<2>);
    rows.add("SetWindowOrgEx SetViewportOrgEx SetBrushOrgEx MoveToEx", 4, give_origin<4>);
    rows.add_both<get_text_metrics>("GetTextMetrics", 2);
    rows.add("GetDeviceCaps", 2, get_capability);
    rows.add_both("GetTextExtentPoint GetTextExtentPoint32", 4, measure_text);
    rows.add("SetBkColor SetTextColor SetTextAlign", 2, returns<0>);
    rows.add("SetPixel", 4, returns<0>);
    rows.add("DeleteDC DeleteObject SaveDC", 1, returns<1>);
    rows.add("RestoreDC SetBkMode SetMapMode SetROP2 SetStretchBltMode", 2, returns<1>);
    rows.add("LineTo Polygon Polyline", 3, returns<1>);
    rows.add("Ellipse Rectangle", 5, returns<1>);
    rows.add_both("TextOut", 5, returns<1>);
    rows.add("PatBlt", 6, returns<1>);
    rows.add("RoundRect", 7, returns<1>);
    rows.add_both("ExtTextOut", 8, returns<1>);
    rows.add("BitBlt", 9, returns<1>);
    rows.add("StretchBlt", 11, returns<1>);
}

}  // namespace

std::span<const Import> user32_drawing() {
    static const Rows rows(fill_user32);
    return rows.all();
}

std::span<const Import> gdi32_functions() {
    static const Rows rows(fill_gdi32);
    return rows.all();
}

std::span<const Import> comctl32_functions() {
    static constexpr Import kRows[] = {{"InitCommonControls", returns<0>},
                                       {"#17", returns<0>},  // the same, as Microsoft's linker imports it
                                       {"InitCommonControlsEx", returns<1>, 1}};
    return kRows;
}

}  // namespace targets::windows
