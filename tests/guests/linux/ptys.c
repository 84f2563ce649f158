/* Pseudo-terminals: line editing, modes, and job control. */
#include "children.h"

#include <poll.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <termios.h>

static int master, slave;

/* Linux passes bytes on a moment later, so it reads until it has as many as are due. */
static void expect(const char* side, int file, int count) {
    printf("%s:", side);
    for (char byte; count > 0 && poll(&(struct pollfd){file, POLLIN}, 1, 20000) == 1 && read(file, &byte, 1) == 1; --count)
        printf(byte > ' ' ? "%c" : "<%02x>", byte);
    puts("");
}

static void type(const char* keys, int echoed) {
    write(master, keys, strlen(keys));
    expect("echo", master, echoed);
}

static void editing(void) {
    char line[64];
    type("ab\177c dog\027x\r", 22);
    SHOW(read(slave, line, sizeof line));
    type("gone\025\026\003kept\004\004", 24);
    SHOW(read(slave, line, sizeof line));
    SHOW(read(slave, line, sizeof line));
    write(slave, "out\n", 4);
    expect("output", master, 5);

    struct termios usual, raw;
    tcgetattr(slave, &usual);
    SHOW((usual.c_lflag & IEXTEN) && usual.c_cc[VEOF] == 4 && usual.c_cc[VMIN] == 1 && cfgetospeed(&usual) == B38400);
    raw = usual;
    cfmakeraw(&raw);
    raw.c_cc[VMIN] = 0;
    raw.c_cc[VTIME] = 1;
    tcsetattr(slave, TCSAFLUSH, &raw);
    SHOW(read(slave, line, 1));
    write(master, "\003\r", 2);
    expect("raw", slave, 2);
    tcsetattr(slave, TCSANOW, &usual);
}

static void lead_session(void) {
    char byte;
    close(master);
    setsid();
    SHOW(open("/dev/tty", O_RDWR));
    SHOW(ioctl(slave, TIOCSCTTY, 0));
    SHOW(tcgetpgrp(open("/dev/tty", O_RDWR)) == getpid() && tcgetsid(slave) == getpid());
    const pid_t job = CHILD(setpgid(0, 0); read(slave, &byte, 1); write(slave, "?", 1); pause());
    await("background reader", job, WUNTRACED);
    SHOW(tcsetpgrp(slave, job));
    kill(job, SIGCONT);
    write(slave, "!", 1);
    await("Ctrl-Z", job, WUNTRACED);
    kill(job, SIGCONT);
    write(slave, "!", 1);
    await("Ctrl-C", job, 0);
    write(slave, "!", 1);
    pause();
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    const int signals[] = {SIGINT, SIGHUP, SIGTSTP, SIGTTIN};
    for (int i = 0; i < 4; ++i) signal(signals[i], SIG_DFL);
    char name[40], byte;
    struct winsize size;
    SHOW(openpty(&master, &slave, name, NULL, &(struct winsize){24, 80}));
    SHOW(isatty(slave) && strcmp(ttyname(slave), name) == 0);
    SHOW(ioctl(slave, TIOCGWINSZ, &size) + size.ws_col);
    editing();

    const pid_t leader = CHILD(lead_session());
    for (const char* keys = "\r\032\003"; *keys; ++keys) {
        while (read(master, &byte, 1) == 1 && byte != (*keys == 032 ? '?' : '!')) {}
        write(master, keys, 1);
    }
    while (read(master, &byte, 1) == 1 && byte != '!') {}
    close(master);
    await("hang-up", leader, 0);
    SHOW(read(slave, &byte, 1));
    SHOW(write(slave, "x", 1));
    return 0;
}
