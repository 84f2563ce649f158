/* echo_server tcp|udp PORT COUNT: answers so many clients with what they send, with `mark` in front. */
#include "net.h"

char mark = '>';
void accepted(void) {}
void answered(void) {}

static void echo(int client) {
    write(client, &mark, 1);
    for (int size; (size = read(client, buffer, sizeof buffer)) > 0;) write(client, buffer, size);
}

int main(int count, char** words) {
    int is_udp = !strcmp(words[1], "udp"), server = socket(AF_INET, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, htons(atoi(words[2]))};
    signal(SIGPIPE, SIG_IGN);
    bind(server, (void*)&address, sizeof address);
    listen(server, 2);
    for (int left = atoi(words[3]); left > 0; --left) {
        socklen_t size = sizeof address;
        if (is_udp) {
            buffer[0] = mark;
            int got = recvfrom(server, buffer + 1, sizeof buffer - 1, 0, (void*)&address, &size);
            sendto(server, buffer, got + 1, 0, (void*)&address, size);
        } else {
            int client = accept(server, (void*)&address, &size);
            accepted();
            echo(client);
            answered();
            close(client);
        }
        printf("served %s\n", inet_ntoa(address.sin_addr));
    }
    return 0;
}
