"""An OpenID Connect provider on loopback, which signs in whoever its `claims` describe."""

import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

from tests.support.model_server import ModelServer, Raw

CLIENT, SECRET = "healthbench", "the client's secret, which is long enough"
USERINFO = ("sub", "email", "email_verified")


class IdentityProvider(ModelServer):
    def __init__(self):
        super().__init__()
        self.answer, self.claims = self._answer, {}
        # As some providers spell theirs, with a final slash.
        self.issuer = f"{self.url}/"
        self.variables = {
            "HEALTHBENCH_OIDC_URL": self.issuer,
            "HEALTHBENCH_OIDC_CLIENT_ID": CLIENT,
            "HEALTHBENCH_OIDC_SECRET": SECRET,
        }

    def _answer(self, received):
        address = urlsplit(received.path)
        given = dict(parse_qsl(address.query or received.content.decode()))
        match address.path.removeprefix("/v1/"):
            case ".well-known/openid-configuration":
                routes = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")}
                return Raw(200, routes | {"issuer": self.issuer, "jwks_uri": f"{self.url}/keys"})
            case "authorization":
                reply = {"state": given["state"]} | ({"code": "code"} if self.claims else {"error": "access_denied"})
                return Raw(302, headers={"Location": f"{given['redirect_uri']}?{urlencode(reply)}"})
            case "token" if given.get("client_secret") == SECRET and given.get("code_verifier"):
                claims = {"iss": self.issuer} | self.claims | {"aud": CLIENT, "exp": time.time() + 600}
                return Raw(200, {"access_token": "access", "id_token": jwt.encode(claims, SECRET)})
            case "userinfo":
                return Raw(200, {name: value for name, value in self.claims.items() if name in USERINFO})
        return Raw(400)
