"""For each check of `emustub conform`, a fault that it must catch. They suit an x86-64 guest."""

import re
import sys


class Fault:
    """`answer` replies to the requests that match, once `after` of them have passed. The rest act on raw bytes."""

    request = "(?!)"
    after = 0
    forgets_halves = False
    incoming = outgoing = staticmethod(lambda text: text)
    on_connect = staticmethod(lambda proxy: None)
    repeat = staticmethod(lambda proxy: proxy.last)

    def __init__(self, **members):
        vars(self).update(members)


def on(request, answer, after=0, **members):
    return Fault(request=request, answer=answer, after=after, **members)


def says(request, reply, after=0):
    return on(request, lambda proxy, found: reply, after)


def edits(request, old, new, after=0):
    return on(request, lambda proxy, found: re.sub(old, new, proxy.ask(found[0]), flags=re.S), after)


def does(request, *instead, reply=None, after=0):
    """Carries out other requests, which may refer to the groups of this one."""
    def answer(proxy, found):
        last = [proxy.ask(found.expand(each)) for each in instead][-1]
        return last if reply is None else reply
    return on(request, answer, after)


def dies(request):
    return on(request, lambda proxy, found: sys.exit())


def hears(old, new, once=""):
    """Acts once that text has come, as the opening packets may arrive joined too."""
    heard = []

    def incoming(text):
        heard.append(text)
        return re.sub(old, new, text) if once in "".join(heard[:-1]) else text
    return Fault(incoming=incoming)


def writes(old, new):
    return Fault(outgoing=lambda text: re.sub(old, new, text))


def describes(old, new):
    def answer(proxy, found):
        xml = proxy.ask("qXfer:features:read:target.xml:0,ffff")[1:].replace(old, new)
        part = xml[int(found[1], 16):][:int(found[2], 16)]
        return "m" + part if part else "l"
    return on("qXfer:features:read:target.xml:(.*),(.*)", answer)


def repeat_once(proxy):
    last, proxy.last = proxy.last, "$#00"
    return last


def count_insertions(proxy, found):
    """A breakpoint goes only when it has been removed as often as inserted."""
    counts = vars(proxy).setdefault("counts", {})
    counts[found[2]] = counts.get(found[2], 0) + (1 if found[1] == "Z" else -1)
    return proxy.ask(found[0]) if found[1] == "Z" or counts[found[2]] == 0 else "OK"


def stale_stack(proxy, found):
    """Reads give what memory held before the first step back."""
    if found[0] == "bs":
        vars(proxy).setdefault("then", proxy.ask(proxy.last_read))
    elif hasattr(proxy, "then"):
        return proxy.then
    else:
        proxy.last_read = found[0]
    return proxy.ask(found[0])


def threads(proxy):
    return proxy.ask("qfThreadInfo")[1:].split(",")


def other(proxy, found):
    return next(thread for thread in threads(proxy) if thread != found[1])


def then(request):
    """Carries out the real request, and afterwards one of its own."""
    return lambda proxy, found: [proxy.ask(found[0]), proxy.ask(request(proxy, found))][0]


def step_both(proxy, found):
    proxy.ask(f"vCont;s:{other(proxy, found)}")
    return proxy.ask(found[0])


def write_in_all_threads(proxy, found):
    selected = proxy.ask("qC")[2:]
    for thread in [*threads(proxy), selected]:
        proxy.ask(f"Hg{thread}")
        reply = proxy.ask(found[0])
    return reply


def insert_again(proxy, found):
    """Before each continue."""
    if found[0] != "c":
        proxy.insertion = found[0]
    proxy.ask(proxy.insertion)
    return proxy.ask(found[0])


def from_second_connection(act):
    def on_connect(proxy):
        proxy.connections = getattr(proxy, "connections", 0) + 1
        if proxy.connections > 1:
            act(proxy)
    return Fault(on_connect=on_connect)


XML = "qXfer:features:read:target.xml"
STEP_ONE = "vCont;s:([^;]*)"
SELECTS_NO_FRAME = says("QTFrame:0", "F0T1")
STACK = "7ff[0-9a-f]{9}"

FAULTS = {
    "framing/acknowledges": writes(r"^\+$", ""),
    "framing/checksums-replies": writes(r"(\$[0-9a-f]{100,})#..", r"\1#zz"),
    "framing/refuses-bad-checksum": hears("g#00", "g#67"),
    "framing/ignores-refused-packet": writes("^-$", "-$OK#9a"),
    "framing/retransmits": Fault(repeat=lambda proxy: "$#00"),
    "framing/retransmits-twice": Fault(repeat=repeat_once),
    "framing/upper-case-checksum": hears("#3F", "#00"),
    "framing/split-payload": Fault(forgets_halves=True),
    "framing/split-checksum": Fault(forgets_halves=True),
    "framing/joined-acknowledgement": hears(r"\+\$\?#3f", "+", once="$g#67"),
    "framing/spare-acknowledgements": hears(r"\+\+\+", "$#00"),
    "framing/noise-between-packets": hears("\r\n", "$#00"),
    "framing/unknown-packet": says("~.*", "E01"),
    "framing/unknown-query": says("qemustub.*", "OK"),
    "framing/longer-name": does("qAttached.*", "qAttached"),
    "framing/unknown-v-packet": says("vMust.*", "E01"),
    "framing/full-packet": says(".{5000,}", "E01"),
    "framing/empty-packet": dies(""),
    "framing/cut-packet": hears(r"\$qSupp\$.*", "$k#6b"),
    "framing/high-bytes": dies(".*\xff.*"),
    "framing/oversized-packet": dies("qz+"),

    "query/supported-syntax": edits("qSupported.*", r"swbreak\+", "swbreak"),
    "query/supported-unknown-feature": says("qSupported.*unknown.*", "E01"),
    "query/packet-size": edits("qSupported.*", "=[0-9a-f]+", "=8"),
    "query/attached": says("qAttached.*", "OK"),
    "query/offsets": says("qOffsets", "Text=0"),
    "query/symbol": says("qSymbol::", "qSymbol:main"),
    "query/monitor": says("qRcmd.*", "plain text"),
    "query/pass-signals": says("QPassSignals.*", ""),
    "query/catch-syscalls": says("QCatchSyscalls.*", ""),
    "query/advertised": edits("qSupported.*", "$", ";QNonStop+"),
    "query/resume-actions": says(r"vCont\?", "OK"),
    "query/resume-actions-suffice": says(r"vCont\?", "vCont;c;s"),
    "stop/syntax": edits(r"\?", "^T05", "T5;"),
    "stop/repeats": says(r"\?", "S00", after=1),
    "stop/registers-agree": edits(r"\?", "10:..", "10:ff"),
    "stop/thread-is-listed": edits(r"\?", "thread:.*", "thread:77777;"),
    "threads/list": says("qsThreadInfo", "OK"),
    "threads/list-restarts": says("qfThreadInfo", "l", after=1),
    "threads/current-is-listed": says("qC", "QC77777"),
    "threads/multiprocess-ids": says("qfThreadInfo", "m1"),
    "threads/plain-ids": does("qSupported.*", "qSupported:multiprocess+"),
    "threads/alive": says("T.*", "E01"),
    "threads/absent-is-dead": says("T.*", "OK"),
    "threads/select": says("Hgp.*", "E01"),
    "threads/select-any": says("Hg0", "E01"),
    "threads/select-absent": says("H.*", "OK"),

    "description/well-formed": describes("</target>", ""),
    "description/unique-names": describes('"rbx"', '"rax"'),
    "description/unique-numbers": describes('regnum="1"', 'regnum="0"'),
    "description/sizes": describes('bitsize="80"', ""),
    "description/architecture": describes("architecture", "compatible"),
    "registers/read-all": edits("g", ".$", ""),
    "registers/stable": edits("g", "^..", "ff", after=1),
    "registers/fit-description": edits("g", "$", "00"),
    "registers/single-sizes": edits("p11", "$", "00000000"),
    "registers/single-agree": does("p7", "p6"),
    "registers/read-absent": does("p7fffff", "p0"),
    "registers/write-one": says("P.*", "OK"),
    "registers/write-one-only": does("P7=(.*)", r"P6=\1", r"P7=\1"),
    "registers/write-all-unchanged": does("G..(.*)", r"Gff\1"),
    "registers/write-all": says("G.*", "OK"),
    "registers/write-absent": does("P7fffff=(.*)", r"P0=\1"),
    "registers/write-short-value": does("P7=(..)", r"P7=\g<1>00000000000000", reply="E01"),
    "registers/write-bad-digits": does("P7=z+", "P7=" + "0" * 16, reply="E01"),
    "registers/write-all-odd-length": does("G...", "P0=5a" + "0" * 14, reply="E01"),

    "memory/read-code": does("m(.*),4", r"m\1,8"),
    "memory/read-unaligned": does("m(.*)1,3", r"m\g<1>0,3"),
    "memory/read-padded-numbers": says("m0.*", "E01"),
    "memory/read-nothing": does("m(.*),0", r"m\1,1"),
    "memory/read-unmapped": says("m0,4", "00000000"),
    "memory/read-last-byte": says("m.*fff,1", "E01"),
    "memory/read-across-edge": edits("m.*ff8,10", "$", "00"),
    "memory/read-wrapping": says("mf+,10", "00" * 16),
    "memory/read-huge": dies("m.*,ffffff"),
    "memory/read-without-length": dies("m[^,]*"),
    "memory/read-binary": edits("x.*", "^b", ""),
    "memory/read-binary-escapes": edits("x.*", "}]", "}"),
    "memory/run-lengths": edits("m.*", "1{8}", "1*%"),
    "memory/write": says("M.*", "OK"),
    "memory/write-unaligned": does("M(.*),3:(.*)", r"M\1,4:\g<2>00"),
    "memory/write-code": says("M4.*", "E01"),
    "memory/write-unmapped": says("M0,.*", "OK"),
    "memory/write-across-edge": says("M.*ffc,8:.*", "OK"),
    "memory/write-binary-probe": says("X.*,0:", "E01"),
    "memory/write-binary": on("X.*", lambda proxy, found: proxy.ask(found[0].replace("\0", " "))),
    "memory/write-binary-any-escape": does("X(.*):}A}B", r"X\1:AB"),
    "memory/write-binary-control-c": hears(":\x03", ":"),
    "memory/write-too-little-data": does("M(.*),4:(.{4})", r"M\1,2:\2", reply="E01"),
    "memory/write-too-much-data": does("M(.*),1:(.{6})", r"M\1,3:\2"),
    "memory/write-bad-digits": does("M(.*),2:(..)zz", r"M\1,1:\2", reply="E01"),
    "memory/write-without-data": says("M[^:]*", "OK"),
    "memory/write-binary-too-little": does("X(.*),4:(..)", r"X\1,4:\2\2"),

    "qxfer/pieces-agree": edits(XML + ":7b,.*", "^m.", "m"),
    "qxfer/respects-length": does(XML + ":0,5", XML + ":0,100"),
    "qxfer/at-end": edits(XML + ".*", "^l$", "m"),
    "qxfer/past-end": does(XML + ":7fffff00,10", XML + ":0,10"),
    "qxfer/unknown-annex": does("qXfer:features:read:.*:(.*)", XML + r":\1"),
    "qxfer/unknown-object": says("qXfer:absent.*", "E00"),
    "qxfer/advertised": edits("qSupported.*", "$", ";qXfer:memory-map:read+"),
    "qxfer/malformed": dies(XML),
    "qxfer/auxv": edits("qXfer:auxv.*", "^l", "lx"),
    "qxfer/threads": edits("qXfer:threads.*", "/>", ">"),
    "qxfer/libraries": edits("qXfer:libraries.*", "-svr4", ""),
    "qxfer/exec-file": says("qXfer:exec-file.*", "lspinner"),
    "qxfer/siginfo": says("qXfer:siginfo.*", ""),
    "vfile/setfs": says("vFile:setfs.*", "OK"),
    "vfile/open-missing": says("vFile:open.*", "F-1"),
    "vfile/open-twice": says("vFile:open.*", "F1"),
    "vfile/read": edits("vFile:pread.*", "^F100", "F256"),
    "vfile/read-at-offset": does("(vFile:pread.*),.*", r"\1,0"),
    "vfile/read-past-end": edits("vFile:pread.*", "F0;", "F-1,16"),
    "vfile/status": says("vFile:fstat.*", "F40;" + "\0" * 64),
    "vfile/close": says("vFile:close.*", "F0"),
    "vfile/close-unopened": says("vFile:close.*", "F0"),

    "lldb/host-info": edits("qHostInfo", "little", "0"),
    "lldb/process-info": edits("qProcessInfo", "pid:", "process:"),
    "lldb/pointer-size": edits("qProcessInfo", "ptrsize:8", "ptrsize:4"),
    "lldb/code-region": edits("qMemoryRegionInfo.*", ":rx", ":r"),
    "lldb/unmapped-region": edits("qMemoryRegionInfo.*", "$", "permissions:rw;"),
    "lldb/watchpoint-count": says("qWatchpoint.*", "4"),
    "lldb/binary-read-probe": says("x0,0", "OK"),
    "lldb/allocate": says("_M.*", "1000"),
    "lldb/deallocate": says("_m.*", ""),

    "breakpoint/insert-and-remove": does("Z0,(.*),1", r"M\1,1:cc"),
    "breakpoint/invisible": does("Z0,(.*),1", r"M\1,1:cc"),
    "breakpoint/keeps-patch": does("z0,(.*),1", r"M\1,1:31"),
    "breakpoint/unknown-type": says("Z9.*", "OK"),
    "breakpoint/malformed": says("Z0,zz", "OK"),
    "breakpoint/hit": does("c", "c", "s"),
    "breakpoint/reason": edits("c", "swbreak:;", ""),
    "breakpoint/reason-not-offered": does("qSupported.*", "qSupported:swbreak+"),
    "breakpoint/hit-by-vcont": says("vCont;c", ""),
    "breakpoint/removed": says("z0.*", "OK"),
    "breakpoint/idempotent": on("([Zz])0,(.*)", count_insertions),
    "breakpoint/hardware": says("Z1.*", "OK"),
    "breakpoint/hardware-reason": edits("c", "hwbreak", "swbreak"),
    "breakpoint/true-condition": does("(Z0.*);X.*", r"\1;X3,220027"),
    "breakpoint/false-condition": does("(Z0.*);X.*", r"\1"),
    "watchpoint/write": says("Z2.*", "OK"),
    "watchpoint/address": edits("c", "watch:[0-9a-f]+", "watch:0"),
    "watchpoint/removed": says("z2.*", "OK"),
    "watchpoint/read": does("Z3(.*)", r"Z2\1"),
    "watchpoint/access-by-load": does("Z4(.*)", r"Z2\1"),
    "watchpoint/access-by-store": does("Z4(.*)", r"Z3\1"),

    "step/moves": does("vCont;s", "?"),
    "step/many": edits("vCont;s", "^T05", "T02", after=10),
    "step/reports-new-pc": on("vCont;s", lambda proxy, found: [proxy.ask("?"), proxy.ask("s")][0]),
    "step/plain": does("s", "s", "s"),
    "step/vcont": does("vCont;s:.*", "s", "s"),
    "step/vcont-leftmost-action": does("vCont;s.*;c", "c"),
    "step/empty-range": does("vCont;r.*", "?"),
    "step/vcont-unknown-action": does("vCont;y", "s"),
    "reverse/step": does("bs", "?"),
    "reverse/restores-memory": on(f"bs|m{STACK},80", stale_stack),
    "reverse/to-breakpoint": does("bc", "bs"),
    "reverse/start-of-history": edits("bc", "replaylog:begin;", ""),
    "interrupt/stops": hears(r"\x03$", ""),
    "interrupt/is-sigint": edits("c", "^T02", "T05"),
    "interrupt/twice": edits("c", ".+", "OK", after=1),
    "interrupt/while-stopped": hears("\x03", "$?#3f"),
    "signal/bad-pc": edits("c", "^T0b", "T05"),
    "signal/catch-syscall": edits("c", "syscall_entry:[0-9a-f]+;", ""),

    "multithread/listed": edits("qfThreadInfo", ",.*", ""),
    "multithread/xml-agrees": edits("qXfer:threads:read::0,.*", "(<thread .*?/>)<thread .*?/>", r"\1"),
    "multithread/own-registers": says("Hg.*", "OK"),
    "multithread/write-one": on("P.*", write_in_all_threads, after=1),
    "multithread/step-names-thread": on(STEP_ONE, lambda proxy, found: proxy.ask(f"vCont;s:{other(proxy, found)}")),
    "multithread/stop-selects-thread": on(STEP_ONE, then(lambda proxy, found: f"Hg{other(proxy, found)}")),
    "multithread/step-alone": on(STEP_ONE, step_both),
    "multithread/continue-alone": does("vCont;c:[^;]*", "vCont;c"),
    "multithread/none-resumed": edits("vCont;c:.*", "^N$", "W00"),
    "vcont/step-among-others": does("vCont;s:.*;c", "?"),
    "vcont/leftmost-for-thread": does("vCont;s:(.*);C09:.*", r"vCont;C09:\1"),
    "vcont/continue-several": does("(vCont;c:.*);c:.*", r"\1"),
    "vcont/signal-in-later-action": does("vCont;c:(.*);C09:.*", r"vCont;s:\1"),
    "fork/event": edits("c", "fork:p[^;]*;", ""),
    "fork/not-offered": does("qSupported:(.*)", r"qSupported:\1;fork-events+"),
    "fork/child-is-stopped": does("Hgp(.*)", r"vCont;s:p\1", r"vCont;s:p\1", reply="OK"),
    "fork/own-memory": says("Hg.*", "OK"),
    "fork/detach-child": does("D;.*", r"\g<0>", "D", reply="OK"),
    "fork/kill-child": does("vKill;.*", r"\g<0>", "D", reply="OK"),
    "fork/exit-names-child": edits("vCont;c:.*", "process:.*", "process:77777"),
    "fork/vfork-event": edits("c", "vfork:", "fork:"),
    "fork/vfork-done": edits("vCont;c:.*", "vforkdone:;", ""),
    "exec/event": edits("c", "exec:[^;]*", "exec:/bin/spinner"),
    "exec/not-offered": does("qSupported:(.*)", r"qSupported:\1;exec-events+"),
    "exec/drops-breakpoints": on("Z0.*|c", insert_again),

    "trace/status": says("qTStatus", "OK"),
    "trace/start": says("QTStart", "OK"),
    "trace/stop": says("QTStop", "OK"),
    "trace/hit": says("QTDP:.*", "OK"),
    "trace/counts-frames": edits("qTStatus", "tframes:3", "tframes:2"),
    "trace/init-clears": says("QTinit", "OK"),
    "trace/absent-frame": edits("QTFrame:.*", "F-1", "E01"),
    "trace/find-pc": does("QTFrame:pc:.*", "QTFrame:0"),
    "trace/find-tracepoint": does("QTFrame:tdp:(.*)", r"QTFrame:\1"),
    "trace/find-range": says("QTFrame:range:.*", "F-1"),
    "trace/find-outside": does("QTFrame:outside:(.*)", r"QTFrame:range:\1"),
    "trace/find-goes-on": does("QTFrame:outside:.*", "QTFrame:ffffffff", r"\g<0>"),
    "trace/registers": SELECTS_NO_FRAME,
    "trace/leave-frame": says("QTFrame:ffffffff", "OK"),
    "trace/memory": SELECTS_NO_FRAME,
    "trace/expression": SELECTS_NO_FRAME,
    "trace/string": says("QTDP:-.*2f27", "E01"),
    "trace/frame-info": says("qXfer:traceframe-info:.*", "l"),
    "trace/buffer": says("qTBuffer:.*", "l"),
    "trace/true-condition": does("(QTDP:.*):X.*", r"\1:X3,220027"),
    "trace/false-condition": does("(QTDP:.*):X.*", r"\1"),
    "trace/pass-count": does("(QTDP:.*:E:0):1", r"\1:0"),
    "trace/defined-disabled": does("(QTDP:.*):D:(.*)", r"\1:E:\2"),
    "trace/disable": says("QTDisable:.*", "OK"),
    "trace/while-stepping": does("(QTDP:.*:E):1:(.*)", r"\1:0:\2"),
    "trace/variable": does("QTDV:2:5:(.*)", r"QTDV:2:0:\1"),
    "trace/variable-in-frame": SELECTS_NO_FRAME,
    "trace/upload": says("qTfP", "l"),

    "exit/status": edits("c", "^W..", "W"),
    "exit/names-process": edits("c", "process:.*", "process:77777"),
    "exit/plain-status": edits("c", "^W..$", "W00;process:1"),
    "exit/by-signal": does("C09", "s"),
    "exit/by-signal-from-vcont": does("vCont;C09.*", "s"),
    "exit/plain-signal": edits("C09", "$", ";process:1"),
    "exit/in-extended-mode": says("T.*", "OK"),

    "no-ack/starts": says("QStartNoAckMode", ""),
    "no-ack/sends-none": says("QStartNoAckMode", "OK"),
    "no-ack/joined-packets": hears(r"(\$g#67)\$.*", r"\1"),
    "reconnect/keeps-state": does("qSupported.*", "s", r"\g<0>", after=1),
    "reconnect/acknowledges-again": from_second_connection(lambda proxy: setattr(proxy, "acknowledging", False)),
    "reconnect/after-half-a-packet": from_second_connection(lambda proxy: proxy.write("$E01#a6")),
    "process/extended-mode": says("!", "1"),
    "process/detach": says("D.*", "E01"),
    "process/kill": says("vKill.*", ""),
    "process/kill-absent": says("vKill.*", "OK"),
}
