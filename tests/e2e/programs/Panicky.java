// A line server that throws at "ASK panic", and catches the same at "ASK log". With the argument
// "thread", each client has one.
import java.io.*;
import java.net.*;

public class Panicky {
    static void answer() {
        Integer.parseInt("no number"); // the fault
    }

    static void converse(Socket client) {
        try (client) {
            BufferedReader lines = new BufferedReader(new InputStreamReader(client.getInputStream()));
            client.getOutputStream().write("220 hello\r\n".getBytes());
            for (String line; (line = lines.readLine()) != null;) {
                if (line.equals("ASK panic"))
                    answer();
                try {
                    if (line.equals("ASK log"))
                        answer();
                } catch (RuntimeException caught) {
                    caught.printStackTrace();
                }
                client.getOutputStream().write("200 done\r\n".getBytes());
            }
        } catch (IOException gone) {
        }
    }

    public static void main(String[] words) throws IOException {
        ServerSocket listener = new ServerSocket(4000, 8, InetAddress.getLoopbackAddress());
        while (true) {
            Socket client = listener.accept();
            if (words.length > 0)
                new Thread(() -> converse(client)).start();
            else
                converse(client);
        }
    }
}
