// better-auth's codes and links, by email and SMS. Use it as betterAuth({ database, ...sendledgerOptions }).
import { randomUUID } from "node:crypto";
import { emailOTP, magicLink, phoneNumber } from "better-auth/plugins";

const CODE_SECONDS = 300;
const LINK_SECONDS = 3600;

export const sendledgerOptions = {
  emailAndPassword: {
    enabled: true,
    resetPasswordTokenExpiresIn: LINK_SECONDS,
    sendResetPassword: ({ user, url }) => email(user.email, "Reset your password", url, LINK_SECONDS),
  },
  emailVerification: {
    expiresIn: LINK_SECONDS,
    sendVerificationEmail: ({ user, url }) => email(user.email, "Confirm your address", url, LINK_SECONDS),
  },
  plugins: [
    emailOTP({
      expiresIn: CODE_SECONDS,
      sendVerificationOTP: ({ email: to, otp }) => email(to, "Your code", `Your code is ${otp}`, CODE_SECONDS),
    }),
    magicLink({
      expiresIn: CODE_SECONDS,
      sendMagicLink: ({ email: to, url }) => email(to, "Sign in", url, CODE_SECONDS),
    }),
    phoneNumber({
      expiresIn: CODE_SECONDS,
      sendOTP: ({ phoneNumber: to, code }) =>
        send({ channel: "sms", to, text: `Your code is ${code}`, ttl_seconds: CODE_SECONDS }),
    }),
  ],
};

function email(to, subject, text, ttl_seconds) {
  return send({ channel: "email", to, subject, text, ttl_seconds });
}

async function send(message) {
  const request = {
    method: "POST",
    headers: {
      Authorization: `Bearer ${process.env.SENDLEDGER_API_KEY}`,
      "Content-Type": "application/json",
      "Idempotency-Key": randomUUID(), // The same for each try, so that a lost answer makes no second message.
    },
    body: JSON.stringify({ ...message, essential: true }),
  };
  for (const pause of [0, 500, 2000]) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const signal = AbortSignal.timeout(10_000);
    const response = await fetch(`${process.env.SENDLEDGER_URL}/v1/messages`, { ...request, signal }).catch(() => {});
    if (response?.ok) return;
    if (response && response.status < 500 && response.status !== 429) {
      throw new Error(`Sendledger refused the message: ${(await response.json()).code ?? response.status}`);
    }
  }
  throw new Error("Sendledger did not answer");
}
