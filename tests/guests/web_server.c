/* usage: web_server [HANDLER]. It answers one request on port 80, in a child that executes HANDLER if there is one.
   The child copies the request into too small a buffer. With QUERY set, it is such a handler itself. */
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

char request[512];

void copy(char *to, const char *from) {
    while (*from) *to++ = *from++;
}

void handle(const char *text) {
    char name[16];
    copy(name, text);
}

void served(void) {}

int main(int words, char **word) {
    if (getenv("QUERY")) handle(getenv("QUERY"));
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const struct sockaddr_in address = {AF_INET, htons(80)};
    bind(listener, (const struct sockaddr *)&address, sizeof address);
    listen(listener, 1);
    const int client = accept(listener, 0, 0);
    read(client, request, sizeof request - 1);
    write(client, "HTTP/1.0 204 No Content\r\n\r\n", 27);
    if (fork() == 0) {
        setenv("QUERY", request, 1);
        if (words > 1) execl(word[1], word[1], (char *)0);
        handle(request);
    }
    wait(0);
    served();
}
